"""The words that shops put beside an amount, in many languages. All match lower-case text.

`*_BEFORE` patterns are searched in the few words that lead up to an amount, and `*_AFTER`
patterns are matched against what follows it.
"""

import re


def _starts(*stems: str) -> str:
    """Any of the stems at the start of a word."""
    return rf"\b(?:{'|'.join(stems)})"


_SHIPPING = (
    _starts(
        "shipping|ships? |deliver|postage|p&p|freight|versand"
        "|liefer(?!bar|zeit)|livraison|frais de port|envío",
        "envio|spedizion|consegna|verzend|bezorg|frete|portes"
        "|frakt|fragt|leverans|levering|toimitus",
        "dostaw|wysyłk|doprav|poštovné|doručen|szállít|livrare"
        "|transport|kargo|piegād|pristatym|tarne",
        "доставк|μεταφορικ|משלוח|شحن|توصيل|ongkir|vận chuyển",
    )
    + "|送料|配送|運費|运费|免運|包邮|배송"
)
_THRESHOLD = _starts(
    r"(?:over|above|orders?(?: of)?|spend|under|up to|minimum|purchases? of|über|bestellwert",
    r"jusqu'à|hasta|superior\w* a|acima de|oltre|boven|powyżej|nad|över|yli|peste|свыше)\W{0,3}$",
)
SHIPPING_BEFORE = re.compile(f"{_SHIPPING}|{_THRESHOLD}")
SHIPPING_AFTER = re.compile(
    r"\+ |\s?(?:\w+ ){0,2}?(?:shipping|delivery|postage|versand\w*|livraison|de (?:envío|frete))\b"
    r"|\s?(?:or more|away|more (?:to|for)|and (?:up|over|above)|d'achat|ve üzeri|minimum)"
    r"|以上|\s?이상"
)
# "$20 free shipping" and "20 € zzgl. Versand" are about the price, not the postage.
SHIPPING_NOTE_AFTER = re.compile(
    r"\s?[+&(]?\s?(?:free|plus|incl|inkl|excl|exkl|zzgl|with"
    r"|gratis|kostenlos|versandkostenfrei|shipping calc)"
)

SAVING_BEFORE = re.compile(
    _starts(
        r"(?:save|savings?|discount|rebate|coupon|voucher|cashback|earn|worth|spar\w*|ersparnis",
        r"rabat\w*|[ée]conom\w+|remise|réduction|ahorr\w+|descuento|desconto|poup\w+|risparmi\w*",
        r"sconto|bespaar\w*|korting|säästä\w*|oszczędz\w+"
        r"|ušetř\w+|sleva|zľava|megtakarítás|prihran\w+|ušted\w+"
        r"|ušetr\w+|popust|reducere|kedvezmény|κέρδος|indirim",
        r"экономия|скидка|выгода|знижка|кешбэк|кэшбэк"
        r"|спестявате|отстъпка"
        r"|έκπτωση|nuolaida|atlaide|soodustus|alennus|חיסכון|وفر|hemat|tiết kiệm)",
    )
    + r"(?: (?:of|up to|sie|de|di|du|an extra))?[\s:!(]{0,3}$"
    + r"|(?:省|节省|折抵|現折|立减|할인|적립)\W{0,2}$"
)
SAVING_AFTER = re.compile(
    r"\s?(?:(?:off|discount|savings?|saved|coupon|voucher|cashback|gift ?card|credit|value|rabatt"
    r"|gespart|sparen|günstiger|korting|de (?:remise|réduction|descuento|desconto)|di sconto"
    r"|taniej|offerts?|indirim|back)\b(?!:| ?\d)|引|할인|적립|相当)"
)

FEE_BEFORE = re.compile(
    _starts(
        r"subtotal|sub-total|cart:|basket:|deposit|pfand"
        r"|[ée]co-?(?:part|tax|contrib)|dont\b|warranty",
        r"protection|insurance|garant[ií]|gift ?wrap|engraving|installation|assembly|fees?\b",
        r"add (?:an?|on)\b|estimate|trade-in|(?:vat|tax|mwst\.?|iva|btw) amount",
    )
)
OTHER_SELLER_BEFORE = re.compile(
    _starts(
        r"used\b|refurbished|pre-?owned|open.box|other sellers?|more buying|other offers|gebraucht",
        r"b-ware|d'occasion|reconditionné|autres (?:vendeurs|offres)"
        r"|reacondicionado|otros vendedores",
    )
)
# A total for several, or a second-hand copy: the price only where the page has no other.
LAST_RESORT_BEFORE = re.compile(
    r"^(?:used|refurbished|pre-?owned|gebraucht|d'occasion|total(?: price|e|t)?|gesamt\w*|totaal\w*"
    r"|(?:prix|precio|prezzo|preço) totale?|razem|celkem|toplam|итого|сумма|合計|總計|合计)\W*$"
)
CONDITIONAL_BEFORE = re.compile(
    _starts(
        r"(?<!non-)(?<!non )members?\b|membership|club ?(?:price|card|preis)"
        r"|loyalty|vip\b|subscri|auto-?(?:ship|replen)",
        r"with (?:code|coupon|card)|after (?:coupon|rebate|cashback)"
        r"|mitglied|abo\b|adhérent|socios?\b",
        r"z kodem|s kódem|по карте|wholesale|buy \d+|\d+ (?:for|or more)\b",
    )
    + "|会員|會員|会员|회원|쿠폰"
)
OPENING_BID_BEFORE = re.compile(
    _starts(
        "(?:starting|opening|start|minimum) bid|start(?:ing)? price|startpreis|startgebot|ausruf",
        "mise à prix|enchère de départ|(?:precio|puja) (?:de salida|inicial)|base d'asta|startbod",
        "lance inicial|utropspris|startpris|lähtöhinta|cena wywoławcza|vyvolávací|kikiáltási",
        "(?:начальная|стартовая) цена",
    )
    + "|開始価格|起拍|起標|시작가"
)
BIDS_AFTER = re.compile(r"[ ·(\[]{0,4}[1-9]\d* (?:bids?|gebote?|enchères?|pujas?|bud)\b")
# The same amount in the visitor's currency.
CONVERSION_BEFORE = re.compile(r"(?:\b(?:approx\w*|environ|ca|aprox\w*|circa)\.?|≈) ?$")
CONDITIONAL_AFTER = re.compile(
    r"\s?(?:\(.{1,10}\) )?\(?(?:with|after|for|using|when you|mit|avec|con|com) (?:\w+ )?"
    r"(?:auto|subscri|code|coupon|members?|membership"
    r"|rebate|subscription|trade|gutschein|cupón|cupom)|\s?(?:member price|no pix|no boleto)"
)

_TIME_UNITS = (
    r"mo\b|mth|month|wk\b|week|year|yr\b|annum|"
    r"fortnight|monat|mois|mes\b|mês|mese|maand|mnd|mån|md\b|kk\b|mies"
    r"|m-c|měs|hó\b|lună|luna|ay\b|мес|міс|月|월"
)
INSTALMENT_BEFORE = re.compile(
    _starts(
        r"instal?l?ments?|payments? of|pay in \d|as low as .{0,9}/"
        r"|financ|klarna|afterpay|affirm|emi\b",
        r"clearpay|sezzle|monthly|raten?\b|monatlich|mtl"
        r"|mensual|mensilit|cuotas?|parcelas?|rate da",
        r"rat[ay]\b|splátk|taksit|рассрочк|кредит|termijnen|delbetal|δόσεις|תשלומים",
        "cicilan|trả góp|ผ่อน|دفعات|قسط|részlet|havi|järelmaks|obrok|вноск|частинами",
        r"\d{1,2} ?(?:x|×|fois|vezes|meses|months|mois"
        r"|kuud)(?: (?:de|of|sem juros|sin interés))*\W{0,3}$",
    )
    + "|每期|分期|月々|할부"
)
INSTALMENT_AFTER = re.compile(
    rf"\*?\s?(?:(?:/|(?:per|a|an|pro|im|par|al|por|every|в|за) )\s?(?:{_TIME_UNITS})"
    r"|(?:monthly|weekly|mtl|monatlich|mensuales|mensais|p/m|pm\b|miesięcznie|měsíčně)"
    r"|[x×] ?\d{1,2} ?(?:mo|rat|cuot|мес|taksit|ay))"
)
_MEASURES = (
    r"(?:\d+[.,]?\d* ?)?(?:kg|kilo\w*|g|gr|gramm?|l|lt|ltr|lit(?:er|re|ro)|ml|cl|oz|fl\.? ?oz|ounce"
    r"|lb|count|ct|serving|wash|wl|sheet|capsule|кг|г|л|мл)\b"
)
UNIT_BEFORE = re.compile(
    _starts(
        "unit price|grundpreis|prix (?:au|unitaire)|precio por|prezzo al|jämförpris|jmf|kilopris",
        "cena (?:za 1|jednostkowa)|měrná cena|egységár",
        rf"(?:price )?(?:per|pro|je) {_MEASURES}\W{{0,3}}$|\d+ ?{_MEASURES} ?=\s?$",
    )
)
UNIT_AFTER = re.compile(
    rf"\*?\s?(?:/|(?:per|pro|je|le|au|el|al|por|par|za|за|pr\.?) )\s?{_MEASURES}"
)
PER_ITEM_AFTER = re.compile(r"\s?(?:/|per )?\s?(?:each|ea\b|piece|pcs?\b|item|st[üku]|шт|szt|ks\b)")

LIST_BEFORE = re.compile(
    _starts(
        r"was\b|rrp|msrp|srp|m\.?r\.?p|list price|reg(?:ular|\.|\b)|original|retail|compare|before",
        r"previous|old price|market (?:price|value)|normal|usually|uvp|statt|vorher"
        r"|bisher|ursprünglich|regulär|streichpreis",
        r"avant|au lieu de|prix (?:conseillé|habituel|initial|public|barré|de (?:base|référence))",
        r"antes|pvp?r|precio (?:habitual|anterior|de lista)|listino|anziché|invece di|adviesprijs",
        r"oorspronkelijk|ord\.|ordinarie|førpris|før\b|vejl"
        r"|veil|tidigare|norm\.|najniższa|katalogow",
        r"původ|běžná|bežná|redna|redovna|stara|įprast|tavahind|αρχική|piyasa|обычная"
        r"|рекомендованная|eredeti|preț vechi|prp|стар(?:ая|а)|lowest|niedrigster|de:|מחיר קודם",
        "ราคาปกติ|ราคาเต็ม|harga (?:asli|normal)|giá (?:gốc|cũ|niêm yết|thị trường)|بدلا|قبل الخصم",
        "liste fiyat|eski fiyat|listaár|régi ár|poprzednia|cena regularna|vecā|parastā|pret vechi",
    )
    + "|原價|原价|定価|通常価格|参考価格|希望小売|建議售價|市價|市场价|정가|소비자가"
)
LIST_AFTER = re.compile(r"\s?\(?(?:msrp|rrp|uvp|list price)\W{0,2}$")
CURRENT_BEFORE = re.compile(
    _starts(
        r"now\b|sale\b|our price|your price|current|special|offer price|deal|jetzt",
        r"aktuell|sonderpreis|angebot|maintenant"
        r"|prix (?:soldé|réduit|actuel)|ahora|oferta|offerta|scontat|promo|akční|akci|kampanj"
        r"|tilbud|tarjous|(?:highest|winning|leading) bid|höchstgebot|huidig|ledande|högsta"
        r"|enchère actuelle|actual\b|attuale|atual\b|текущ"
        r"|со скидкой|акци|indirimli|προσφορά|מבצע|por:|nu\b",
        "наша (?:цена|ціна)|ваша цена|(?:unser|ihr) preis|notre prix",
        "naše cena|nasza cena|onze prijs",
        "ราคาพิเศษ|ลดเหลือ|giá (?:khuyến m|bán)|بعد الخصم",
        "(?:internet|online|web) ?(?:price|preis)",
    )
    + "|現在|特價|特价|售價|售价|促銷價|販売価格|판매가|할인가"
)
PRICE_LABEL = re.compile(
    _starts(
        r"price|preis|prix|precio|preço|prezzo|prijs|pris"
        r"|hinta?|hind|cen[ay]|cijen|kaina|ár\b|preț|pret\b",
        "fiyat|цена|ціна|стоимость|τιμή|מחיר|السعر|harga|giá",
    )
    + "|価格|價|价|가격|판매가|ราคา"
)
FROM_BEFORE = re.compile(
    _starts(
        r"(?:from|starting at|starts at|starting from|as low as|ab"
        r"|à partir de|dès|desde|a partir de|a partire da|da",
        r"vanaf|från|fra|alk\.?|alkaen|od|от|від)\W{0,2}$",
    )
)
RANGE_JOINER = re.compile(r"\s?(?:[-–—~〜～]|to|bis|à|a|tot|до|through)\s?")

_TAX = (
    r"(?:vat|tax|gst|mwst|ust|mehrwertsteuer|btw|iva|tva|moms|mva|alv|dph|pdv|ddv|kdv|pvm|pvn|km\b"
    r"|áfa|ндс|пдв|ддс|φπα|מע.?מ)"
)
_WITHOUT = (
    "ex|exc|excl|excluding|without|before|plus|exkl|zzgl|ohne|exclusief|zonder|ekskl|eks|utan|uden"
    "|uten|hors|sin|más|sem|senza|bez|brez|be|ilma|fără|fara|без|χωρίς|ללא|לפני"
)
_WITH = "inc|incl|including|with|inkl|mit|inclusief|med|con|com|s|sa|su|z|ar|vč|včetně|cu|с|з|με"
NET = re.compile(
    rf"\b(?:(?:{_WITHOUT})\.? ?(?:\d+ ?% ?)?{_TAX}|ht\b|nett[oó]\b|net price|veroton|km-ta"
    rf"|{_TAX} (?:esclusa|no incl|excl|hariç|0 ?%))|\+ ?{_TAX}|税抜|税別|未稅"
)
GROSS = re.compile(
    rf"\b(?:(?:{_WITH})\.? ?(?:\d+ ?% ?)?{_TAX}|ttc\b|brutt[oó]\b|{_TAX} (?:incl|dahil))|税込|含稅"
)

ADD_TO_CART = re.compile("add to (?:cart|bag|basket)|in den warenkorb|ajouter au panier")
BUY = re.compile(
    _starts(
        r"add to (?:\w+ )?(?:cart|bag|basket|trolley|order)"
        r"|buy (?:it )?now|buy(?:\n|$)|pre-?order|order now",
        r"place bid|purchase(?:\n|$)|in den (?:waren|einkaufs)|zum warenkorb"
        r"|(?:jetzt )?kaufen|ajouter au panier",
        r"acheter|commander|(?:añadir|agregar) (?:al|a la)|comprar|adicionar (?:ao|à)|aggiungi al",
        r"acquista|in (?:de |mijn )?winkel|(?:toevoegen )?aan winkel"
        r"|bestel|lägg i|köp|l[æe]gg? i|kjøp",
        r"køb|tilføj til kurv|(?:lisää )?ostoskoriin|do koszyka"
        r"|kup teraz|do košík|koupit|kúpiť|kupi\b|kupite|naroči|naruči|objedn"
        r"|megveszem|cumpără|satın al|pirkt|osta\b|заказать|αγορά|kosárba",
        r"adaug[ăa] [îi]n co|sepete ekle|в корзину|купить"
        r"|купити|до кошика|в кошик|купи\b|в количка",
        r"στο καλάθι|lisa (?:ostu)?korvi|grozā|į krepšelį|u košaricu|u korpu|v košarico|הוספה לסל",
        r"קנה עכשיו|add item|ajouter|añadir|do kosza|vložit do|přidat do|dodaj (?:u|v|do)\b",
        r"הוסף ל(?:סל|עגלה)|أضف (?:إلى|الى|لل)|افزودن به سبد"
        r"|beli\b|keranjang|thêm vào giỏ|mua ngay",
    )
    + "|カートに|かごに|カゴに|購入|加入購物車|加入购物车|立即購買|立即购买|장바구니|구매하기|ตะกร้า"
)
SOLD_OUT = re.compile(
    _starts(
        "out of stock|sold out|currently unavailable|no longer available|discontinued|ausverkauft",
        "nicht (?:mehr )?(?:verfügbar|lieferbar|auf lager|vorrätig)"
        "|rupture de stock|épuisé|agotado",
        "indispon[ií][bv]|sin stock|esgotado|esaurito|non disponibile|uitverkocht|niet op voorraad",
        "slutsåld|slut i lager|ej i lager|udsolgt|utsolgt|ikke på lager|niedostępny|vyprodáno",
        "není skladem|elfogyott|stoc epuizat|tükendi|stokta yok|нет в наличии|немає в наявності",
        "אינו במלאי|אזל|hết hàng",
    )
    + "|在庫切れ|在庫なし|売り切れ|缺貨|缺货|售完|품절"
)
IN_STOCK = re.compile(
    _starts(
        "in stock|auf lager|sofort (?:lieferbar|verfügbar)"
        "|vorrätig|en stock|em estoque|op voorraad",
        "i lager|på lager|varastossa|skladem|raktáron|în stoc|в наличии|в наявності",
    )
    + "|在庫あり"
)
# A heading under which other products follow.
OTHER_PRODUCTS = re.compile(
    _starts(
        r"related (?:products|items)|you (?:may|might)(?: also)? (?:like|be|need)"
        r"|similar (?:\w+ )?(?:products|items)",
        r"(?:customers|people|shoppers) (?:\w+ ){0,4}also"
        r"|frequently bought|recently viewed|alternatives?\b",
        r"recommended (?:for you|products)|we (?:also )?recommend"
        r"|complete (?:the|your)|pairs? (?:well )?with",
        r"(?:try|consider) (?:this|these)|other sellers"
        r"|more buying choices|ähnliche (?:produkte|artikel)",
        r"kunden kauften|könnte (?:ihnen|dir|sie|dich)"
        r"|produits (?:similaires|associés)|vous aimerez",
        r"pro?d[ou]c?t+(?:os|i) (?:relacionados|similares|correlati|simili)"
        r"|también te|gerelateerde",
        r"relaterade|podobne produkty|podobné|související|benzer ürünler|похожие|с этим товаром",
    )
    + "|関連商品|おすすめ商品|相關商品|相关商品|관련 ?상품"
)
SKU = re.compile(
    r"\b(?:sku|item (?:no|number|id|#)|product code|art(?:ikel)?\.?-? ?(?:nr|nummer)|réf(?:érence)?"
    r"|referencia|артикул|kod produktu)\.?\s?[:#]\s?(?=[\w./-]{0,40}\d)([a-z0-9][\w./-]{1,40})",
    re.IGNORECASE,
)
