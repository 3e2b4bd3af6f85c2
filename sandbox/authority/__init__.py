"""The Account Authority: login, pairing and session grants."""
