from mustered.cli.main import main

main()
