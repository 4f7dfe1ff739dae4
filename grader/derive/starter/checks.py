# A check written here takes the place of the derived one of its name. For `Model.fit`, call it `Model_fit`.
#
# from grader import check, expect_same
#
#
# @check(needs="softmax")
# def softmax(student, reference):
#     """Softmax of large scores"""
#     expect_same(student.softmax([1000.0, 999.0]), reference.softmax([1000.0, 999.0]))
