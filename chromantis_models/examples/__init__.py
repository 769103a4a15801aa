"""From a panel to training examples: folds, features, transforms and augmentation."""
