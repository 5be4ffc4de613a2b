from openmeta.cli import main

main()
