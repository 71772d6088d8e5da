"""Invented sentences in languages that exercise each branch of the analyzer."""

SENTENCES = {
    "en": "Iranians said wheat prices rose, and the U.S. ships' crews were growing tired of C++ and IT",
    "ru": "Промпты и пайплайны: баги в API нашли на серверах, а пшени\u0301цу не продали",
    "de": "Die Häuser an der Straße wurden verkauft, und das Haus in den STRASSEN blieb leer",
    "fi": "Talossa asuvat lapset söivät omenoita, ja talon lapsi söi omenan",
    "fr": "L’école qu'il aime et les écoles d'été ouvrent aujourd'hui",
    "tr": "İSTANBUL'da ILIK bir gün, Iğdır'ın kitapları ve istanbul kitabı",
    "el": "Ο δρόμος και οι ΔΡΟΜΟΙ της πόλης έκλεισαν",
    "ar": "فازَ الفريقُ في المباراة، وشاهد الجمـــهور مباراة الأطفال بالملعب",
    "he": "הַיְּלָדִים שיחקו בכדור עם צה״ל והילד ניצח",
    "fa": "کتاب\u200cها را می\u200cخوانم و كتاب خوب است",
    "hi": "लड़कियों ने किताबें पढ़ीं और लड़की ने किताब खरीदी",
    "zh": "今天的足球比赛非常精彩，2024年NBA比赛和C++开发者𠮷野家",
    "ja": "東京大学で勉強しています。コンピューターとｺﾝﾋﾟｭｰﾀｰを使った",
    "th": "การแข่งขันฟุตบอลวันนี้สนุกมาก น้ำท่วมกรุงเทพมหานครๆ",
    "ko": "오늘 축구 경기가 재미있었고 경기는 끝났다",
    "sr": "Играчи су добили утакмицу, а igrač je na utakmici: ЉУДИ и ljudi",
    "ha": "Gwamnatin Kaduna ta ɗauki 'yan sanda a ƙasar",  # has no lemmatizer or stemmer
}
