"""Words that show a page's role when they appear in its URL. In lower case, without accents."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These mark a pricing page even as the last word of a short name, as in `api-pricing`.
PRICING = _words("""
    pricing prices pricelist preise preisliste preisuebersicht preisubersicht tarife tarifs
    tarification precios tarifas prezzi tariffe listino precos prijzen tarieven prijslijst priser
    prislista prisliste hinnasto hinnat hinnoittelu cennik cenik ceny arak preturi fiyatlar
    fiyatlandirma tarify tseny ryokin ryoukin цены тарифы ціни тарифи τιμες 料金 料金表 価格
    价格 定价 價格 定價 요금 요금제 가격 الاسعار
""")
# These count only if they make up the whole name: `plans-and-rates`, but not `floor-plans`.
PRICING_ALONE = _words("""
    price plan plans rates fees tariffs packages editions subscriptions membership memberships
    preis pakete kosten abos tarif prix forfaits abonnements formules precio planes piani planos
    abonnementen pris harga fiyat gia 料金プラン プラン
""")
# Ignored in a name, as in `see-our-plans`.
PRICING_FILLER = _words("""
    and our compare all list table page overview see view und unsere et nos les y e en og och i
    bang ver
""")
# Tried where no link leads to a pricing page, by the home page's language.
PRICING_PATHS = {
    "cs": ("/cenik",),
    "da": ("/priser",),
    "de": ("/preise",),
    "es": ("/precios", "/planes"),
    "fi": ("/hinnasto",),
    "fr": ("/tarifs",),
    "it": ("/prezzi",),
    "ja": ("/price",),
    "nb": ("/priser",),
    "nl": ("/prijzen", "/tarieven"),
    "no": ("/priser",),
    "pl": ("/cennik",),
    "pt": ("/precos", "/planos"),
    "ru": ("/price",),
    "sk": ("/cennik",),
    "sv": ("/priser",),
    "tr": ("/fiyatlar",),
}
# Subdomains that are part of a company's own site. Others may be its customers'.
SECTION_HOSTS = _words("""
    about app cloud developer developers docs en get help home platform product support web
""")

PRODUCT_FOLDERS = _words("""
    products product product-page p dp item items detail produkt produkte produkter produkty
    produit produits producto productos prodotto prodotti produto produtos producten tuote urun
    tovar
""")
CATEGORY_FOLDERS = _words("""
    collections collection category categories product-category product-tag product_cat
    product-brand produkt-kategorie produktkategorie kategorie kategorien categorie categoria
    categorias categorie-produit categoria-producto categoria-prodotto product-categorie kategori
    kategoria tag tags brand brands marken marques marcas manufacturer supplier navigation
""")
LIST_NAMES = _words("shop store boutique tienda products collections categories brands")
ARTICLE_FOLDERS = _words("""
    blog blogs news post posts magazine magazin journal stories press newsroom events
    webinars podcast author authors recipes glossary case-studies customers changelog insights
    resources learn guides ratgeber aktuelles actualites noticias notizie nieuws forum community
""")
# Companies that sell an API often keep their pricing page among these.
MANUAL_FOLDERS = _words("docs documentation help support hc kb faq developers reference manual")
CART_NAMES = _words("""
    cart basket checkout account my-account customer login signin sign-in signup sign-up register
    logout wishlist search order orders warenkorb kasse mein-konto konto panier commande
    mon-compte carrito carrello carrinho winkelwagen wp-admin wp-login cdn-cgi
""")
COMPANY_NAMES = _words("""
    about about-us contact contact-us careers jobs team legal policies privacy privacy-policy
    terms terms-of-service terms-of-use terms-and-conditions cookies cookie-policy imprint
    shipping returns shipping-returns refund-policy security sitemap impressum datenschutz agb
    widerruf kontakt ueber-uns uber-uns karriere mentions-legales cgv a-propos contacto
    aviso-legal contatti chi-siamo over-ons
""")
FILE_EXTENSIONS = _words("""
    pdf jpg jpeg png gif webp avif svg ico css js json xml txt md gz zip mp3 mp4 mov webm woff
    woff2 doc docx xls xlsx csv rss atom kml exe dmg
""")
PAGE_EXTENSIONS = _words("html htm php asp aspx jsp shtml cfm")

# Words in a sitemap's name. The first table that matches decides: `product_cat` is a category.
CATEGORY_SITEMAPS = _words("""
    cat category categories collection collections tag tags brand brands taxonomies taxonomy pa
    attribute manufacturer manufacturers
""")
ARTICLE_SITEMAPS = _words("blog blogs news post author authors users reviews event events forum")
PRODUCT_SITEMAPS = _words("product products produkte produits productos prodotti produtos pdp")

LANGUAGES = _words("""
    ar bg ca cs da de el en es et fa fi fr he hi hr hu id it ja ko lt lv ms nb nl no pl pt ro ru
    sk sl sr sv th tr uk vi zh
""")
# As first folders. Those that are also common words, such as `my` and `tv`, are left out.
COUNTRIES = _words("ae at au be br ch cn cz dk eu gb gr hk ie in jp kr mx nz se sg tw ua us za")
LANGUAGE_NAMES = _words("""
    english german deutsch french francais spanish espanol italian italiano dutch nederlands
""")
LOCALE_PARAMETERS = _words("lang language locale hl ___store id_lang")
# These show the same page, at most with another variant or currency selected.
ALIAS_PARAMETERS = _words("""
    variant sku setcurrencyid currency ref source fbclid gclid srsltid ___from_store sid phpsessid
""")
