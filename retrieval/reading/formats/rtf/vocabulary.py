"""The control words of RTF that stand for a sign, and the groups that need no reader."""

SIGNS = {
    "tab": "\t", "line": "\n", "page": "\n", "column": "\n", "~": " ", "_": "-", "-": "",
    "emdash": "—", "endash": "–", "emspace": " ", "enspace": " ", "qmspace": " ", "bullet": "•",
    "lquote": "‘", "rquote": "’", "ldblquote": "“", "rdblquote": "”", "zwj": "\u200d",
    "zwnj": "\u200c", "pmartabqr": "\t", "pmartabqc": "\t", "pindtabqr": "\t", "pindtabqc": "\t",
}  # fmt: skip
PARAGRAPH_ENDS = ("par", "\n", "\r", "sect", "cell", "nestcell")
# With the setting that each needs to be shown.
MARGINS = {
    margin + pages: switch
    for margin in ("header", "footer")
    for pages, switch in (("", ""), ("r", ""), ("l", "facingp"), ("f", "titlepg"))
}
# They are marked as optional, and hold running text.
TRANSPARENT = ("shppict", "fldrslt", "mmath", "ud", "cs")
# Settings, properties of the file, and what is said again for older readers.
WITHOUT_CONTENT = set(
    """
    aftncn aftnsep aftnsepc atndate atnicn atnid atnparent atnref atntime atrfend atrfstart
    background bkmkend bkmkstart blipuid colorschememapping colortbl datafield datastore defchp
    defpap docvar expandedcolortbl falt fchars filetbl fldtype flymaincnt fontemb ftncn ftnsep
    ftnsepc generator htmltag hyphen info keycode latentstyles lchars listpicture mailmerge
    mctrlPr mhtmltag mmathPict mmathPr mvfmf mvfml mvtof mvtol nextfile nonesttables nonshppict
    oldcprops oldpprops oldsprops oldtprops panose password passwordhash pgdsctbl pgptbl pn
    pnseclvl private protend protstart protusertbl revtbl rsidtbl rxe tc template themedata txe
    userprops wgrffmtfilter windowcaption writereservation writereservhash xe xform xmlattr
    xmlclose xmlname xmlnstbl xmlopen factoidname ebcstart ebcend svb
    """.split()
)
