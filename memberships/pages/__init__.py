"""The rules for forms, which the back-office and the portal share.

`once` makes a form act once. `form_page` makes it act on what it showed, and say its side effects
before the button. `exit_page` is the base of the forms by which someone leaves.
"""
