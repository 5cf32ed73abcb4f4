"""The named functions of a curve: metrics, contrasts and importance."""
