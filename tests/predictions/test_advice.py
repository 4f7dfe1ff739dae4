import pytest

from tests.helpers import graded, ids, notebook

START = """
import numpy as np, pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score as accuracy
from sklearn.model_selection import KFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, StandardScaler
train, test = pd.read_csv('train.csv'), pd.read_csv('test.csv')
columns = ['male', 'book1', 'book4', 'popularity', 'numDeadRelations']
X, y, X_test = train[columns], train['isAlive'], test[columns]
X_train, X_val, y_train, y_val = train_test_split(X, y, random_state=0)
model, scaler = LogisticRegression(), StandardScaler()
def save(labels):
    pd.DataFrame({'S.No': test['S.No'], 'isAlive': labels}).to_csv('out.csv', index=False)
"""
SCALED = "model.fit(scaler.fit_transform(X_train), y_train)\n"
PLAIN = "model.fit(X_train, y_train)\n"
HOUSE = "house = train['house'].fillna('?')\n"
VALIDATE = "a, b, c, d = train_test_split(X, y, random_state=0)\nmodel.fit(a, c).score(b, d)"
MISTAKES = [
    (
        "fitted_with_test",
        "both = scaler.fit_transform(pd.concat([X, X_test]))\nmodel.fit(both[:len(X)], y).predict(both[len(X):])",
    ),
    (
        "fitted_with_test",
        "scaler.fit(np.vstack([X_train, X_test]))\nmodel.fit(scaler.transform(X_train), y_train)",
    ),
    ("label_averaged", HOUSE + "X = X.assign(r=house.map(y.groupby(house).mean().to_dict()))\n" + VALIDATE),
    (
        "label_averaged",
        HOUSE
        + "s = train.groupby(house)['isAlive'].agg(['sum', 'count'])\nX = X.assign(r=house.map((s['sum'] + 5 * y.mean()) / (s['count'] + 5)))\n"
        + VALIDATE,
    ),
    (
        "label_averaged",
        "train['r'] = train.groupby('male')['isAlive'].transform(lambda each: each.mean())\n"
        "cross_val_score(make_pipeline(make_column_transformer((scaler, ['r', 'book1'])), model), train, y)",
    ),
    (
        "gaps_filled_from_label",
        "train['age'] = train['age'].fillna(train.groupby('isAlive')['age'].transform('mean'))\n"
        "model.fit(scaler.fit_transform(train[['male', 'age']]), y)",
    ),
    (
        "label_averaged",
        "both = pd.concat([train, test])\nboth['r'] = both.groupby('house')['isAlive'].transform('mean').round(3).fillna(0)\nX = both.iloc[:len(train)][['r', 'male']]\n"
        + VALIDATE,
    ),
    ("gaps_filled_from_label", "model.fit(X.assign(s=train['isAliveSpouse'].fillna(y)), y)"),
    ("refitted_on_test", SCALED + "model.predict(scaler.fit_transform(X_test))"),
    (
        "refitted_on_validation",
        SCALED + "model.score(StandardScaler().fit(X_val.values).transform(X_val.values), y_val)",
    ),
    (
        "refitted_on_test",
        "def encode(f):\n    f = f.copy()\n    f['h'] = LabelEncoder().fit_transform(f['house'].fillna(''))\n    return f[['h', 'male']]\nmodel.fit(encode(train), y).predict(encode(test))",
    ),
    ("fitted_before_split", "train_test_split(scaler.fit_transform(X), y)"),
    (
        "fitted_before_split",
        "X = X.copy()\nX.loc[:, ['popularity']] = scaler.fit_transform(X[['popularity']])\ntrain_test_split(np.array(X), y)",
    ),
    (
        "fitted_before_split",
        "scaler.fit(X)\nmodel.fit(scaler.transform(X_train), y_train).predict(scaler.transform(X_val))",
    ),
    ("label_in_features", "model.fit(train[['male', 'isAlive']].to_numpy(), y)"),
    ("unscaled_input", SCALED + "model.predict(X_test)"),
    ("measured_on_training", PLAIN + "accuracy(y_train, model.predict(X_train))"),
    ("validation_rows_in_training", "model.fit(X, y).score(X_val.reset_index(drop=True), y_val)"),
    ("predicted_training", PLAIN + "save(model.predict(X)[:389])"),
    (
        "predicted_training",
        "a, b, c, d = train_test_split(X.values, y, test_size=389)\nsave(model.fit(a, c).predict(b))",
    ),
    ("wrong_feature", "train['boolDeadRelations'] = train['numDeadRelations'] > 1"),
    (
        "wrong_feature",
        "train['age'] = train['age'].fillna(0)\ntrain = train.assign(age_no_data=train['age'].isna())",
    ),
    (
        "wrong_feature",
        "def f(d):\n    d = d.copy()\n    d['culture_grouped'] = d['culture'].map({'northmen': 'the North'}).fillna('culture_no_data')\nf(train)",
    ),
]
SOUND = {
    "joined only to look": "StandardScaler().fit_transform(pd.concat([X, X_test]))\n" + SCALED,
    "mean labels only to look": "rates = [train.groupby(name)['isAlive'].mean() for name in columns]\nX = X / 3\n"
    + VALIDATE,
    "mean labels of the training part": HOUSE
    + "y.groupby(house).mean()\nX = X.assign(r=house.map(y_train.groupby(house).mean()).fillna(0.8))\n"
    + VALIDATE,
    "sizes of groups": HOUSE
    + "s = y.groupby(house).agg(['mean', 'size'])\nX = X.assign(n=house.map(s['size']) / 7)\n"
    + VALIDATE,
    "mean labels that the pipeline leaves out": "train['r'] = train.groupby('male')['isAlive'].transform('mean')\n"
    "cross_val_score(make_pipeline(make_column_transformer((scaler, columns)), model), train, y)",
    "gaps filled by group": "X = X.assign(age=train['age'].fillna(train.groupby('male')['age'].transform('mean')))\n"
    + VALIDATE,
    "train beside validation": PLAIN
    + "print(accuracy(y_train, model.predict(X_train)), accuracy(y_val, model.predict(X_val)))",
    "accuracy by hand": PLAIN + "model.score(X_train, y_train)\n(model.predict(X_val) == y_val).mean()",
    "refit on all for the test": SCALED
    + "model.score(scaler.transform(X_val), y_val)\nmodel.fit(scaler.fit_transform(X), y)\nsave(model.predict(scaler.transform(X_test)))",
    "pipeline": "p = make_pipeline(scaler, model)\ncross_val_score(p, X, y)\nsave(p.fit(X, y).predict(X_test))",
    "scaled by hand": SCALED + "model.predict((X_test - scaler.mean_) / scaler.scale_)",
    "scaled only to look": SCALED
    + "StandardScaler().fit_transform(X_test).mean()\nmodel.predict(scaler.transform(X_test))",
    "own folds": "for a, b in KFold(4).split(X):\n    model.fit(scaler.fit_transform(X.iloc[a]), y.iloc[a]).score(scaler.transform(X.iloc[b]), y.iloc[b])",
    "encoder before the split": "X = X.assign(h=LabelEncoder().fit_transform(train['house'].fillna('')))\ntrain_test_split(X, y)",
    "columns picked by the pipeline": "make_pipeline(make_column_transformer((scaler, columns)), model).fit(train, y)",
    "rows reordered": "v = X_val.sort_values('popularity', ignore_index=True)\nmodel.fit(X_train, y_train).score(v, y_val)",
    "features mended later": "train['age_value'] = train['age']\ntrain['age_value'] = train['age_value'].fillna(0)\ntrain['age_value'] /= 100",
    "features as booleans, shuffled": "d = train.sample(frac=1).reset_index(drop=True)\nd['boolDeadRelations'] = d['numDeadRelations'] > 0",
}


def graded_after_start(tmp_path, data, code):
    result = graded(tmp_path, notebook(START, code), data=data)
    assert result.errors == []
    return result


@pytest.mark.parametrize(("kind", "code"), MISTAKES)
def test_a_mistake_of_method_gets_advice_with_its_cell(tmp_path, data, kind, code):
    result = graded_after_start(tmp_path, data, code)
    assert [(note.id, note.place.cell) for note in result.notes if note.place] == [(kind, 2)]
    assert (kind in ids(result.flags)) == (kind == "predicted_training")


@pytest.mark.parametrize("code", SOUND.values(), ids=SOUND)
def test_sound_work_gets_no_advice(tmp_path, data, code):
    assert [note for note in graded_after_start(tmp_path, data, code).notes if note.place] == []
