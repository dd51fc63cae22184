"""From a palate to a presurgical plate."""
