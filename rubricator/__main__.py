from rubricator.commands import main

main()
