"""The Chromantis platform: files, services and orchestration."""
