load_from:
  - python_module: chromantis_assets.definitions
