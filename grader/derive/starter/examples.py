# More calls for students' code to be judged on. They run after your notebook, and can use its names:
#
#     softmax(np.array([1000.0, 999.0]))
#
# After a change here, derive again with `grade new` and this folder's name.
