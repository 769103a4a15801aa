from chromantis_assets.cli import main

main()
