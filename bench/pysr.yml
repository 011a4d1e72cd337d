# This release of PySR comes with its Julia packages, so it downloads nothing when it runs.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pysr=0.16.8
  - julia<1.11
  - scikit-learn<1.6
