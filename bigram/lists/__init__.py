"""From a file to a list of names.

reader      read_names: bytes to text, and then one of the next two
text_lists  plain lists, and tables in text
json_lists  lists and records in JSON
tables      one column of a table, without its header and titles
spelling    one spelling for each name
"""
