from grader.assignment.declare import declare_check


def check(needs, given=""):
    return declare_check(needs, given)
