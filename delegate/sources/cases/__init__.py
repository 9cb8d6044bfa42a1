"""Cases from users' files."""
