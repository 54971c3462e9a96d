"""The config's schema, its loading, the profiles, and the home folder."""
