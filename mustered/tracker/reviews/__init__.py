"""What was said in the reviews of pull requests, as the board holds it. `code.reviews` ties it to the code."""
