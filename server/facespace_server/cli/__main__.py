from facespace_server.cli import main

# A training process imports this module again, under another name.
if __name__ == "__main__":
    main()
