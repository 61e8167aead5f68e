from podmend.cli.main import main

main()
