"""The HTTP server, which logs each request and applies any fault to it."""
