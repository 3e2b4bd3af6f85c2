"""Waking a holder: channels behind one port, and the courier that takes reminders and notices to them."""
