from kgtoolkit.cli import main

main(prog_name="kgtoolkit")
