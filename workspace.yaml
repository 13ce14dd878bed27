load_from:
  - python_module:
      module_name: definitions
      location_name: suggestry
