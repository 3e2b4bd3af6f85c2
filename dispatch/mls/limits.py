"""The RFC sets no limits. These bound the time and memory that one message or one group can take."""

# A message, or a group's tree. An ordinary tree of the most leaves just fits.
MAX_BYTES = 8 * 2**20
MAX_LEAVES = 2**14
# The extensions in one list, or the values in one list of capabilities.
MAX_LISTED = 64
