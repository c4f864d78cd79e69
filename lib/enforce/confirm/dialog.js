// A confirm on macOS, for osascript. The question comes on standard input and is shown as plain
// text that scrolls. The arguments are the buttons; the first refuses, and Return presses it.
ObjC.import('AppKit');

function run(buttons) {
    const question = $.NSFileHandle.fileHandleWithStandardInput.readDataToEndOfFile;
    const application = $.NSApplication.sharedApplication;
    const view = $.NSTextView.scrollableTextView;
    view.frame = $.NSMakeRect(0, 0, 760, 420);
    view.documentView.editable = false;
    view.documentView.font = $.NSFont.userFixedPitchFontOfSize(12);
    view.documentView.string = $.NSString.alloc.initWithDataEncoding(question, $.NSUTF8StringEncoding);

    const alert = $.NSAlert.alloc.init;
    alert.messageText = 'mcp-confine';
    alert.accessoryView = view;
    buttons.forEach(label => alert.addButtonWithTitle(label));
    // With keyboard navigation on, a space that was meant for another window would press a button.
    alert.window.initialFirstResponder = view.documentView;
    application.setActivationPolicy($.NSApplicationActivationPolicyAccessory);
    application.activateIgnoringOtherApps(true);
    const firstButton = 1000;
    return ['no', 'yes', 'always'][Number(alert.runModal) - firstButton];
}
