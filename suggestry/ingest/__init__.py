"""Take a site's data in: files, the inbox, Firehose and posts."""
