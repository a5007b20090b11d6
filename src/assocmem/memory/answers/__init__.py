"""What queries return: answers, their statuses, and streams of them."""
