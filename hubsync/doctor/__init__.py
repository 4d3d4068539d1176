"""`hubsync doctor`: checks a service's set-up with that service's own credentials. It changes nothing."""
