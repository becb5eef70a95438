profile: default
overrides: {}
