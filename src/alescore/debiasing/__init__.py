"""The debiased estimate: one flexible least-squares fit, with the learners' remainders as controls."""
