"""Every limit on input. Each lies above what users really bring; docs/limits.md lists them."""

MAX_PIXELS = 250_000_000  # a 4,096 x 50,000 strip is 205 million
MAX_PICTURE_BYTES = 2**31  # that strip as uncompressed 16-bit colour is 1.2 GB
MAX_MODEL_BYTES = 2**30  # unpacked; a taught model is under 100 MB
MAX_MANIFEST_BYTES = 2**25
MAX_TEACHING_PICTURES = 100_000
MAX_CLASSES = 200
MAX_LABEL_BYTES = 2**29  # COCO's own training labels are 450 MB
MAX_BOXES_A_PICTURE = 1000
MAX_THERMAL_PIXELS = 2**24  # the largest sensors have 2 million
MAX_TABLE_BYTES = 2**27
MAX_SNAPSHOT_BYTES = 2**26  # a 32-megapixel camera's best JPEG is about 20 MB
MAX_ZONES = 64
MAX_EPOCHS = 10_000
MAX_TRAINED_SIDE = 2048  # of the pictures that a network trained by --method takes
MAX_PATCHES = 6400  # of an anomaly model's grid: 1,120 x 1,120 pixels, and 630 MB to inspect with
MAX_SITE_BYTES = 2**24  # 10,000 cameras with a point each take 3 MB
MAX_POSTED_BYTES = 2**27  # a 100-megapixel JPEG is 50 MB
MAX_REQUEST_BYTES = 2**16  # of any other API call
MAX_NOTE_LENGTH = 2000
MAX_NAME_LENGTH = 100  # of a serial number, a part type or a user
MAX_WAITING_TRIGGERS = 32  # for one camera
MAX_EXAMPLES = 2000  # that a site keeps for one point and part type
MAX_IMPORT_ROWS = 2000
MAX_IMPORT_BYTES = 2**22
MAX_PAGE_ITEMS = 1000
MAX_EVENT_STREAMS = 100
