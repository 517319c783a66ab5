from pin_identity.cli import main

main()
