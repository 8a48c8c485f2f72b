from primum.cli import main

main()
