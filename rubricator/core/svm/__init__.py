"""The linear SVM solver that classifiers and formula learners share."""
