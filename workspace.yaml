load_from:
  - python_module:
      module_name: pipeline_defs.definitions
      location_name: pricetrail
      working_directory: .
