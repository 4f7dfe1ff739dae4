"""Run a teacher's nbgrader or Otter test in a kernel of its own, the tester, beside the student's kernel.

The test reads the student's names as if it ran in their notebook. Plain data reaches it as a real copy, which a
*link* keeps in step with the original. Any other object stays with the student, behind a `Remote`. The grader only
carries messages between the two kernels. Start reading at `actions.py`.
"""
