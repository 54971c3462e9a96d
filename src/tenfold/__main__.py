from tenfold.hosts.cli.main import main

main()
