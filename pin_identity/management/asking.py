def confirms(question: str) -> bool:
    """Ask at the terminal. No answer is a no."""
    try:
        return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
