"""The words of pricing pages, in the main European languages. Terms have their own module."""

import re


def any_of(*lists: str) -> str:
    """A pattern for any of these space-separated patterns, in which `_` stands for a space."""
    return "(?:" + "|".join(" ".join(lists).split()).replace("_", r"[\s-]") + ")"


def words(*lists: str) -> re.Pattern[str]:
    """Matches any of these patterns as whole words, in any case."""
    return re.compile(rf"(?<!\w){any_of(*lists)}(?!\w)", re.IGNORECASE)


TIER = words(
    "free freemium starter start basics? lite light essentials? standard plus pro professionals?",
    "premium business teams? enterprises? growth grow scale advanced ultimate unlimited elite max",
    "personal individuals? solo hobby developers? startups? agency agencies corporate family core",
    "bronze silver gold platinum diamond deluxe launch organi[sz]ations? community students? mini",
    "self_hosted open_source pay_as_you_go lifetime economy classic expert creator freelancer vip",
    "basis profi einsteiger unternehmen kostenlos gratuite? gratuito gratis grátis essentiel",
    "entreprises? équipe découverte b[áa]sico profesional profissional empresas? avanzado base",
    "ultra estándar professionale aziendale zakelijk podstawowy företag",
)
PLAN_NOUN = words(
    "plans? packages? tiers? editions? memberships? subscriptions? licen[cs]es?",
    "paket tarif forfait formule offre abonnement plano paquete piano pacchetto pakket pakiet",
)
PRICING = words(
    "pricing prices? plans? packages? rates fees costs? memberships? subscriptions? tariffs?",
    "tiers editions tuition price_?list preise? preisliste preisübersicht tarife? pakete kosten",
    "tarifs tarification prix forfaits? formules? abonnements? offres precios? planes tarifas",
    "preços? planos prezzi piani tariffe listino abbonamenti prijzen tarieven pakketten",
    "abonnementen priser prislista cennik ceny ceník hinnasto hinnat цены тарифы",
    "abos? 料金\\w* 価格 价格 요금\\w*",
)
# What a firm that sells its time calls the things on its price list.
SERVICES = words(
    "services? treatments? sessions? class(?:es)? lessons? courses? programs? programmes? coaching",
    "cleaning repairs? training therapy consult\\w+ rentals? hire charges? investment options",
    "\\w*leistungen behandlungen kurse prestations soins servicios serviços servizi diensten",
)
CALL_TO_ACTION = words(
    "get(?:ting)?_started start_(?:now|free|for|your|a|today|trial|with|building|\\d+) sign_?up",
    "subscribe choose select try buy order upgrade purchase join book enroll? trial get_\\w+",
    "(?:learn|read|see|view|show)_\\w+ download contact talk_to request continue add_to",
    "apply schedule reserve register [ei]nquire become",
    "jetzt \\w*wählen testen buchen bestellen kaufen loslegen choisir commencer essayer essai",
    "souscrire s.abonner commander elegir empezar empieza comenzar contratar comprar prueba",
    "assinar assine começar escolher scegli inizia acquista prova kies bestel probeer wybierz",
)
BADGE = words(
    "(?:most_|très_|más_|mais_)?popula(?:r|ire?) recommend(?:ed|s) best_(?:value|seller|deal)",
    "best_(?:choice|offer) bestseller top_(?:pick|seller|choice) limited_(?:time|offer)",
    "coming_soon current_plan special_offer (?:am_)?beliebt\\w* empfohlen empfehlung recommandée?",
    "le_plus_\\w+ recomendado consigliato più_\\w+ meest_gekozen aanbevolen najpopularniejszy",
    "^(?:new|neu|nouveau|nuevo|hot|sale|beta|featured)$",
)
DESCRIPTION = re.compile(
    any_of(
        "for best_for (?:perfect|ideal|great|good|designed|built|made)_\\w+ everything all_\\w+",
        "includ\\w+ what\\S* up_to with our your the_\\w+_\\w+ no für pour para per voor dla alles",
    )
    + r"\s",
    re.IGNORECASE,
)
# Words that label a price or a part of a card, and so never name a plan.
CAPTION = words(
    "pricing prices? costs? fees? rates? plans? packages? features? total subtotal from only now",
    "just starting starts? begins? at as low per and our your the a simple transparent choose",
    "compare what.?s included includes key each was regular sale billing options? details",
    "preise? ab nur",
    "tarifs? prix à partir de dès precios? desde preços? prezzo prezzi da vanaf prijs od cena",
    "faqs? billed paid charged investment equivalent equals that.s approx\\w*",
    "vat tax(?:es)? excl? incl? mwst zzgl inkl ht ttc iva btw usd eur gbp cad aud yes no",
)
FREE = re.compile(
    r"(?:\w+: ?)?(?:always |100% |it.s )?"
    + any_of(
        "free kostenlos kostenfrei gratis grátis gratuit[eo]? bezpłatn\\w+ za_darmo darmowy",
        "ilmainen zdarma бесплатно",
    )
    + r"(?:,? (?:forever|for ever|for life|for everyone|of charge|für immer|para siempre))?[.!*]?",
    re.IGNORECASE,
)
QUOTE = words(
    "^custom$ ^individuell$ ^personali[sz]\\w+$ custom_(?:pric\\w+|quote) let.?s_(?:talk|chat)",
    "contact_(?:us|sales|our|for) (?:talk|speak)_(?:to|with)_\\w+ get_in_touch call_(?:us|for)",
    "(?:get|request)_(?:a_)?(?:custom_|free_)?(?:quote|pricing) (?:on|upon|by)_(?:request|quote)",
    "on_application poa auf_anfrage kontakt\\w* angebot_anfordern sur_(?:devis|demande|mesure)",
    "nous_contacter contactez\\S* a_medida (?:a_)?consultar cont[aá]ct[ae]nos contactar",
    "sob_consulta fale_con\\w+ su_(?:richiesta|misura) contatta\\w* op_(?:aanvraag|maat)",
    "neem_contact wycena\\w* på_förfrågan по_запросу",
)
# An amount with one of these just before or after it is not what the plan costs.
NOT_A_PRICE_BEFORE = re.compile(
    r"(?:\+|(?<!\w)"
    + any_of(
        "sav(?:e|es|ed|ings?)(?:_of)? by up_to over under above worth value(?:d_at)?",
        "renews?(?:_at|_for)? renewal(?:_price)? set_?up(?:_fee)? deposit total",
        "(?:additional|extra)(?:_\\w+){0,3} overages? discount minimum spare?n?(?:_sie)?",
        "économisez ahorra risparmia bespaar economize bis_zu jusqu.à hasta",
        "einrichtung\\w* onboarding(?:_fee)? shipping(?:_from)? delivery 初期費用",
    )
    + r")[\s:]*$|%\s?\+\s?$",
    re.IGNORECASE,
)
NOT_A_PRICE_AFTER = re.compile(
    r"\s?(?:[kmb]|bn|million|billion|mio|mrd)\b(?!/)|\s(?:(?:in|of|free|one.time)\s){0,2}(?:\w+\s)??"
    + any_of(
        "off credits? rebate value savings? saved discount bonus deposit set_?up voucher coupon",
        "spend budget coverage insurance",
        "gift_card cash_?back revenue raised rabatt sparen gespart guthaben réduction descuento",
    )
    + r"\b|\s?(?:/|per|for each|each)\s?(?:additional|extra)\b",
    re.IGNORECASE,
)
# The price after a trial or an introductory rate.
LATER_PRICE = words("then thereafter afterwards? danach anschließend puis ensuite luego poi daarna")
# Paying off a one-time price.
INSTALMENTS = words("(?:for|over)_\\d+_months? financ\\w+ instal+ments? apr affirm klarna afterpay")
# The end of a short sentence that leads up to a price.
LEAD_UP = re.compile(
    r"\b"
    + any_of(
        "from starts?_at starting_at as_(?:low|little)_as less_than costs? priced_at then ab danach"
    )
    + r"(?: only| just)?[\s:]*$",
    re.IGNORECASE,
)
FORMER_PRICE = re.compile(
    r"(?<!\w)"
    + any_of(
        "was reg\\.? regular(?:ly)?(?:_price)? normally usually originally original_price rrp msrp",
        "list_price instead_of statt uvp au_lieu_de antes anziché",
    )
    + r"(?: (?:starting|priced))?(?: (?:from|at))?[\s:]*$",
    re.IGNORECASE,
)
