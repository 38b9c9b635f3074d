load_from:
  - python_module:
      module_name: aml_pipeline.definitions
