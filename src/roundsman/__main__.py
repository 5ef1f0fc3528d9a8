from roundsman.cli import main

main()
