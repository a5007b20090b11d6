from assocmem.cli.app import run

run()
