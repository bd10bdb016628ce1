from tests.differential.search import main

main()
