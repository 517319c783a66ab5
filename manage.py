#!/usr/bin/env python
from pin_identity.cli import main

if __name__ == "__main__":
    main()
