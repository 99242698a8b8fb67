import os

# Under nbval the notebooks must neither rewrite figures/ nor start hours of training.
os.environ["DRLIB_READ_ONLY"] = "1"

# It trains, so its numbers differ between processors. tests/test_tutorial.py runs it instead.
collect_ignore = ["notebooks/your_own_robot.ipynb"]
