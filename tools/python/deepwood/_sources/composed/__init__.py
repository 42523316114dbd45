"""scikit-learn's pipelines and wrappers, which are made of other fitted objects."""
