//! The numbers of the TIFF and EXIF tags that striate acts on.

pub const SUBFILE_KIND: u16 = 254;
pub const OLD_SUBFILE_KIND: u16 = 255;
pub const WIDTH: u16 = 256;
pub const HEIGHT: u16 = 257;
pub const BITS: u16 = 258;
pub const COMPRESSION: u16 = 259;
pub const PHOTOMETRIC: u16 = 262;
pub const FILL_ORDER: u16 = 266;
pub const DESCRIPTION: u16 = 270;
pub const STRIP_OFFSETS: u16 = 273;
pub const ORIENTATION: u16 = 274;
pub const SAMPLES: u16 = 277;
pub const ROWS_PER_STRIP: u16 = 278;
pub const STRIP_LENGTHS: u16 = 279;
pub const X_RESOLUTION: u16 = 282;
pub const Y_RESOLUTION: u16 = 283;
pub const PLANAR: u16 = 284;
pub const RESOLUTION_UNIT: u16 = 296;
pub const SOFTWARE: u16 = 305;
pub const PREDICTOR: u16 = 317;
pub const COLOUR_MAP: u16 = 320;
pub const TILE_WIDTH: u16 = 322;
pub const TILE_HEIGHT: u16 = 323;
pub const TILE_OFFSETS: u16 = 324;
pub const TILE_LENGTHS: u16 = 325;
pub const SUBDIRECTORIES: u16 = 330;
pub const INK_SET: u16 = 332;
pub const EXTRA_SAMPLES: u16 = 338;
pub const SAMPLE_FORMAT: u16 = 339;
pub const JPEG_TABLES: u16 = 347;
pub const THUMBNAIL_OFFSET: u16 = 513;
pub const THUMBNAIL_LENGTH: u16 = 514;
pub const XMP: u16 = 700;
pub const DEPTH: u16 = 32997;
pub const METAMORPH_PLANES: u16 = 33629;
pub const PHOTOSHOP: u16 = 34377;
pub const EXIF: u16 = 34665;
pub const PROFILE: u16 = 34675;
pub const GEO_KEYS: u16 = 34735;
pub const EXIF_WIDTH: u16 = 40962;
pub const EXIF_HEIGHT: u16 = 40963;
pub const GDAL_METADATA: u16 = 42112;
pub const NO_DATA: u16 = 42113;

/// Those that lead to a directory of their own: EXIF's, GPS's and that of interoperability.
pub const POINTERS: [u16; 3] = [EXIF, 34853, 40965];

/// What stored values mean: the photometric interpretation, and its palette, extra samples and YCbCr.
pub const OF_COLOURS: [u16; 8] = [262, 320, 332, 338, 529, 530, 531, 532];

/// How values are packed and where they lie, with the tables of JPEG and the settings of LERC.
pub const OF_STORAGE: [u16; 18] =
    [256, 257, 258, 259, 266, 273, 277, 278, 279, 284, 317, 322, 323, 324, 325, 339, 347, 50674];

/// Those of them that are more than one number.
pub const LISTS: [u16; 6] = [273, 279, 324, 325, 347, 50674];

/// What would be wrong in another file: the orientation, fax and old JPEG, places in this file as
/// MetaMorph and Zeiss keep them, and other copies of the picture, such as Photoshop's layers.
pub const OF_THIS_FILE: [u16; 25] = [
    254, 255, 274, 288, 289, 292, 293, 330, 400, 512, 513, 514, 519, 520, 521, 32997, 32998, 33628,
    33629, 33630, 33631, 34412, 37724, 50740, 65420,
];

/// The titles, makers, dates, authors and resolution that an EXIF block also has.
pub const OF_EXIF: [u16; 12] = [269, 270, 271, 272, 282, 283, 296, 305, 306, 315, 316, 33432];
