from grader.code.reach import FAMILIAR as FAMILIAR
