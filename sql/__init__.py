"""Functions, views and grants, re-applied by every migration run. Installed as hubsync.sql."""
