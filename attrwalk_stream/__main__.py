from attrwalk_stream.cli import main

main()
