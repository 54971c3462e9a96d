# The project from which ../manifest.json was made. README.md says how.
name: teashop
profile: teashop
flags:
  send_anonymous_usage_stats: false
  require_generic_test_arguments_property: true
models:
  teashop:
    +materialized: table
