"""Judge a gradient against the measured slopes of a stated loss, and name what is wrong with it.

`judge` holds the entry point. The other modules, in the order that it uses them:

- `inputs` turns a problem into a vector of numbers, and a term into a function of that vector.
- `noise` measures how much rounding there is in a term.
- `slopes` measures one derivative, with a bound on its error. It also holds the plain `numeric_gradient`.
- `problems` measures whole problems, and refuses a loss that cannot be judged.
- `comparing` decides whether an answer is wrong.
- `diagnosis` finds the known mistakes that explain a wrong answer.
"""

from grader.gradients.diagnosis import Suspect
from grader.gradients.inputs import Inputs
from grader.gradients.judge import expect_gradient
from grader.gradients.slopes import numeric_gradient

__all__ = ["Inputs", "Suspect", "expect_gradient", "numeric_gradient"]
