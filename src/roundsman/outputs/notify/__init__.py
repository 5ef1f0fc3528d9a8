"""Messages for people, through Apprise."""
